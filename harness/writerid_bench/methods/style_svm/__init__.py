"""Writing styles and an SVM, after Bhardwaj et al."""
