"""A vision model reads a card into a JSON Schema. Without an argument, the card is drawn here.

Usage: python examples/read_card.py [IMAGE]
"""

import json
import sys

from PIL import Image, ImageDraw, ImageFont
from transformers import AutoModelForImageTextToText, AutoProcessor

from llamacpp_ext.bridges import transformers as hf

NAME = "HuggingFaceTB/SmolVLM-256M-Instruct"
SCHEMA = """{
  "type": "object",
  "properties": {"FirstName": {"type": "string"}, "LastName": {"type": "string"}, "ID": {"type": "integer"}},
  "required": ["FirstName", "LastName", "ID"]
}"""


def drawn_card() -> Image.Image:
    card = Image.new("RGB", (512, 320), "white")
    lines = "First name: Ada\nLast name: Lovelace\nID: 48213"
    ImageDraw.Draw(card).multiline_text((30, 60), lines, "black", ImageFont.load_default(size=36), spacing=30)
    return card


processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(NAME, dtype="float32")
messages = [{"role": "user", "content": "Read the card. Answer in JSON with FirstName, LastName and ID."}]
image = sys.argv[1] if len(sys.argv) > 1 else drawn_card()
result = hf.generate(model, processor, messages, SCHEMA, images=[image], max_tokens=48)
print(json.dumps(result.value))
