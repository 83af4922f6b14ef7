"""Results for other programs: reports, tables and images."""
