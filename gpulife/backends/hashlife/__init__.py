"""HashLife: the cells are a quadtree, and the future of each distinct square is computed once."""
