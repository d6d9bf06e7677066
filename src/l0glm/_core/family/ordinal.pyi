from .family import Family

class Ordinal(Family):
    def __init__(self, classes: int) -> None: ...
