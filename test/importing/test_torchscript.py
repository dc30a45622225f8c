import pytest

from sim2real_ros.files.errors import InputError
from sim2real_ros.importing.network import import_network

torch = pytest.importorskip("torch", reason="torch is an extra; `./run import` of a .pt file installs it")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


class Lstm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.actor = torch.nn.LSTM(5, 8, 2), torch.nn.Linear(8, 3)
        self.register_buffer("hidden_state", torch.ones(2, 1, 8))
        self.register_buffer("cell_state", torch.ones(2, 1, 8))
        self.register_buffer("mean", torch.ones(5))

    def forward(self, x):
        out, (h, c) = self.memory((x - self.mean).unsqueeze(0), (self.hidden_state, self.cell_state))
        self.hidden_state[:] = h
        self.cell_state.copy_(c)
        return self.actor(out.squeeze(0))


class Gru(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.state = torch.nn.GRU(5, 3), torch.zeros(1, 1, 3)

    def forward(self, x):
        out, self.state = self.memory(x.unsqueeze(0), self.state)
        return out.squeeze(0)


@pytest.mark.parametrize(("module", "states"), [(Lstm, 2), (Gru, 1), (lambda: torch.nn.Linear(5, 3), 0)])
def test_hidden_state_becomes_inputs_and_outputs(tmp_path, module, states):
    torch.manual_seed(0)
    torch.jit.script(module()).save(tmp_path / "policy.pt")
    network = import_network(tmp_path / "policy.pt", None)
    assert (network.inputs, network.outputs, len(network.recurrent)) == ({"obs": 5}, {"actions": 3}, states)
    assert network.conversion_error < 1e-5


def test_a_checkpoint_is_not_unpickled(tmp_path):
    torch.save(Gru().state_dict(), tmp_path / "model_100.pt")
    with pytest.raises(InputError, match="training checkpoint"):
        import_network(tmp_path / "model_100.pt", None)


class ActorCritic(torch.nn.Linear):
    def forward(self, x):
        return x.sum(1), torch.nn.functional.linear(x, self.weight)


def test_a_value_before_the_action_is_left_aside(tmp_path):
    torch.jit.script(ActorCritic(5, 3)).save(tmp_path / "policy.pt")
    assert import_network(tmp_path / "policy.pt", None).outputs["actions"] == 3


class Sampling(torch.nn.Linear):
    def forward(self, x):
        mean = torch.nn.functional.linear(x, self.weight)
        return mean + 1e-6 * torch.randn_like(mean)


@pytest.mark.filterwarnings("ignore")
def test_sampling_and_dropout_that_were_left_in_are_named(tmp_path):
    torch.jit.script(Sampling(5, 3)).save(tmp_path / "policy.pt")
    with pytest.raises(InputError, match=r"samples at random.*randn_like"):
        import_network(tmp_path / "policy.pt", None)
    layers = torch.nn.Sequential(torch.nn.Linear(5, 3), torch.nn.Dropout())
    torch.jit.trace(layers, torch.zeros(1, 5), check_trace=False).save(tmp_path / "policy.pt")
    with pytest.raises(InputError, match="dropout in training mode"):
        import_network(tmp_path / "policy.pt", None)


class Learning(torch.nn.Linear):
    def __init__(self):
        super().__init__(5, 3)
        self.register_buffer("_mean", torch.ones(1, 5))

    def forward(self, x):
        if self.training:
            self._mean += 1e-3 * (x - self._mean)
        return torch.nn.functional.linear(x - self._mean, self.weight)


@pytest.mark.filterwarnings("ignore")
def test_a_normalizer_that_still_learns_is_not_taken_for_state(tmp_path):
    torch.jit.trace(Learning(), torch.zeros(1, 5), check_trace=False).save(tmp_path / "policy.pt")
    with pytest.raises(InputError, match="normalizer in training mode, which changes `_mean`"):
        import_network(tmp_path / "policy.pt", None)


@pytest.mark.filterwarnings("ignore")
def test_torchs_own_exports_with_a_batch_of_four(tmp_path):
    class Step(torch.nn.GRU):
        def forward(self, x, state):
            out, state = super().forward(x[None], state)
            return out[0], state

    path, rows = tmp_path / "policy.onnx", torch.zeros(4, 5)
    torch.onnx.export(Step(5, 3), (rows, torch.zeros(1, 4, 3)), path, dynamo=False)
    network = import_network(path, None)
    assert (*network.inputs.values(), *network.outputs.values(), len(network.recurrent)) == (5, 3, 1)
    training = {"training": torch.onnx.TrainingMode.TRAINING, "opset_version": 11}
    torch.onnx.export(torch.nn.BatchNorm1d(5), (rows,), path, dynamo=False, **training)
    with pytest.raises(InputError, match="BatchNormalization in training mode"):
        import_network(path, None)
