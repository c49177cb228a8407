from trynext.cli.app import main

main()
