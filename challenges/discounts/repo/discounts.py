"""What a customer pays, in cents."""


def order_total(subtotal, percent=0, voucher=0):
    if subtotal < 0 or voucher < 0:
        raise ValueError("amounts cannot be negative")
    if not 0 <= percent <= 100:
        raise ValueError("the percentage must be from 0 to 100")
    remaining = subtotal - voucher
    return remaining - round(remaining * percent / 100)
