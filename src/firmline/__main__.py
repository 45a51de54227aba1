"""`python -m firmline` is the same as `firmline`."""

from firmline._cli.app import main

if __name__ == "__main__":
    main()
