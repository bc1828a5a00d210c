"""Our own recipe: it draws a rough sketch of each frame, and a small network paints it."""
