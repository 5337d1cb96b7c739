from sweep_lab.cli import main

main()
