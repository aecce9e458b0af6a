"""What a run releases, and how it divides its grant: gate, verdict, explanation and profile."""
