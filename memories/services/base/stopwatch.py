from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self._start = perf_counter()

    def ms(self) -> float:
        return round((perf_counter() - self._start) * 1000, 2)
