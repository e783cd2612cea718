from rayward.cli import main

main()
