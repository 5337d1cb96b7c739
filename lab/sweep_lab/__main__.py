from sweep_lab.cli.main import main

main()
