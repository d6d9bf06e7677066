from .design import Design

class JoinedDesign(Design):
    def __init__(self, left: Design, right: Design) -> None: ...
