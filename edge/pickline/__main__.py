from pickline.cli.main import main

main()
