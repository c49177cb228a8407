"""What trynext keeps on disk: saved models, the experiment log and the trial cache."""
