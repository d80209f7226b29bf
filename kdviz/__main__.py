from kdviz.cli import main

main()
