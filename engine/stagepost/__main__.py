"""`python -m stagepost`."""

from stagepost.cli.main import main

main()
