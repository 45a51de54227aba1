"""The command line. It presents what the library works out."""
