from bidcd.cli import main

main()
