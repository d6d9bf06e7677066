from .family import Family

class Glm(Family):
    def __init__(self, link: str) -> None: ...
