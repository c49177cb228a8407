from examples.commands import main

from .commands import app

main(app)
