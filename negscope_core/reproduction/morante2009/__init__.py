"""The experiments and tables of Morante and Daelemans (2009)."""
