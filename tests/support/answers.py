"""An extraction that SmolLM2-135M gets right."""

from pydantic import BaseModel

TEXT = "Maria Lopez is 34 years old and lives in Madrid."


class Person(BaseModel):
    name: str | None
    age: int
    city: str | None
