"""What is known about each family of models: its settings, its cost function, and how long a fit takes."""
