"""The calibration check: do depth edges and image edges line up?"""
