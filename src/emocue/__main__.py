from emocue.cli import main

main()
