"""What a run releases, and how it divides its grant: gate, verdict, names, summary and discovery."""
