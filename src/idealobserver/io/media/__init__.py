"""Arrays, pictures, movies and scans."""
