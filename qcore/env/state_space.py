"""The mapping between state indices and grid positions."""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

Position = tuple[int, int]  # (row, column), from the top left
IntArray = NDArray[np.int64]


class StateSpace(NamedTuple):
    """A state's index is `(layer * rows + row) * columns + column`. A layer is a set of pick-ups."""

    rows: int
    columns: int
    layer_count: int = 1

    @property
    def cell_count(self) -> int:
        return self.rows * self.columns

    @property
    def state_count(self) -> int:
        return self.layer_count * self.cell_count

    @property
    def shape(self) -> tuple[int, ...]:
        """The leading axes of a public table: [row, column], after [layer] if there are several."""
        return (self.layer_count,) * (self.layer_count > 1) + (self.rows, self.columns)

    def encode_state(self, position: Position, layer: int = 0) -> int:
        return (layer * self.rows + position[0]) * self.columns + position[1]

    def decode_state(self, state: int) -> Position:
        """Return the position of `state`, in any layer."""
        return divmod(int(state) % self.cell_count, self.columns)

    def get_layer(self, state: int) -> int:
        return int(state) // self.cell_count

    def get_index(self, position: Position, layer: int) -> tuple[int, ...]:
        """Return the index of a state in a table whose leading axes are `shape`."""
        return (layer, *position) if self.layer_count > 1 else position

    def select_layer[Table: NDArray[Any]](self, table: Table, layer: int) -> Table:
        """Return the [row, column, ...] part of `table` [*shape, ...] for `layer`."""
        return cast(Table, table[layer]) if self.layer_count > 1 else table

    def get_coordinates(self) -> tuple[IntArray, IntArray]:
        """Return the row and the column of every state, each as [state]."""
        return np.divmod(np.arange(self.state_count) % self.cell_count, self.columns)

    def move_states(self, states: IntArray, rows: IntArray, columns: IntArray) -> IntArray:
        """Return the states at `rows` and `columns` in the same layers as `states`."""
        return states - states % self.cell_count + rows * self.columns + columns

    def to_grid(self, table: NDArray[Any]) -> NDArray[Any]:
        """Reshape `table` from [state, ...] to [*shape, ...]."""
        return table.reshape(*self.shape, *table.shape[1:])

    def to_states(self, table: NDArray[Any]) -> NDArray[Any]:
        """Reshape `table` from [*shape, ...] to [state, ...]."""
        return table.reshape(self.state_count, *table.shape[len(self.shape) :])
