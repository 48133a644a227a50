"""From equations to machine code: the expression graph, its calculus, lanes and the cache."""
