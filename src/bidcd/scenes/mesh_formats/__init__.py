"""A reader for each mesh format. Each raises ValueError with the cause, and `read_mesh` adds the file's name.

STL, OBJ and PLY are parsed here because the libraries take a cut-off file for a whole one, or crash on it.
"""
