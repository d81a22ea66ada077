from hscore_fast.cli.app import main

main()
