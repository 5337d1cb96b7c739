"""`fast`: the most points a second, at the price of some mines hit and some cells left unsolved."""
