"""The wording of a score against its threshold."""


def compared(measure: str, score: float, limit: str, threshold: float) -> str:
    """Such as "Durability 0.91 >= write threshold 0.6", with as many decimals as keep it true."""
    passed = score >= threshold
    for decimals in range(2, 18):
        shown = f"{score:.{decimals}f}"
        if (float(shown) >= threshold) == passed:
            break
    return f"{measure} {shown} {'>=' if passed else '<'} {limit} threshold {threshold}"
