"""Qt parts that every dock shares."""
