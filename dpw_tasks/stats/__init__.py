"""The private tests: exact counts go in, and only noised values come out."""
