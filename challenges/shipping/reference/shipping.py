"""Prices for parcels, in cents."""

MAX_WEIGHT = 30


def shipping_cost(weight, express=False):
    if weight <= 0 or weight > MAX_WEIGHT:
        raise ValueError(f"cannot ship a parcel of {weight} kg")
    if weight <= 1:
        cost = 500
    elif weight <= 5:
        cost = 900
    else:
        cost = 1500
    return cost * 2 if express else cost
