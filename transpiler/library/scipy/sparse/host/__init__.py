"""What programs with sparse matrices call at run time. None of this code is recorded."""
