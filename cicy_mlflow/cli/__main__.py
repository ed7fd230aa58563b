from cicy_mlflow.cli import main

main()
