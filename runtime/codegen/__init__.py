"""Code generation that C and CUDA share: it prints the expressions of the loop IR."""
