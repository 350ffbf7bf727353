"""Extracts a Pydantic model from a text. Usage: python examples/character.py MODEL.gguf"""

import sys
from enum import Enum

from pydantic import BaseModel, Field

import llamacpp_ext as lx


class Armor(str, Enum):
    leather = "leather"
    chainmail = "chainmail"
    plate = "plate"


class Weapon(str, Enum):
    sword = "sword"
    axe = "axe"
    mace = "mace"
    spear = "spear"
    bow = "bow"
    crossbow = "crossbow"


class Character(BaseModel):
    name: str = Field(min_length=3, max_length=10)
    age: int
    armor: Armor
    weapon: Weapon
    strength: int


def main(model_path: str) -> None:
    llm = lx.Llama(model_path, verbose=False)
    text = "Roland is a knight aged 34. He wears leather armor, fights with a sword, and has a strength of 17."
    result = lx.extract(llm, text, Character, max_tokens=200)
    print(result.value.model_dump_json(indent=2))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
