"""Files of every supported format, as lazy series of pictures. Nothing here looks at names."""
