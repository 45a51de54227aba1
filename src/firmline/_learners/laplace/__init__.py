"""The Laplace PAC-Bayes learners of Noy and Crammer (2014), and the mathematics under them."""
