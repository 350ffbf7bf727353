from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

ffi: Any
lib: Any

class Stepper:
    def fill_mask(self, out: npt.NDArray[np.int32]) -> None:
        """Write the allowed tokens to an int32 array: token t is bit t % 32 of `out[t // 32]`."""
    def advance(self, token: SupportsIndex) -> None:
        """Append a token. Raises TokenError, and changes nothing, if it is not allowed."""
    def _attach(self, address: int) -> None: ...
    def _bind_mask(self, mask: object, pin: object, address: int, words: int) -> None: ...
