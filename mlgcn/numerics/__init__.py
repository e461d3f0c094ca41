"""Pure numerical routines that do not depend on graphs or methods."""
