from .distributions import Poisson

class NegativeBinomial(Poisson):
    def __init__(self, link: str, theta: float | None) -> None: ...
