"""Several reward networks, evaluated together."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from rayward_core.specs import TaskSpec
from rayward_nets.encoders import Convolutions, encoder_for
from rayward_nets.inputs import Tensors, split
from rayward_nets.layers import ConvStack, MemberDense, PictureStack
from reward_model.ensemble import RewardEnsemble
from reward_model.network.events import EventStack
from reward_model.network.overview import Overview
from reward_model.network.patches import PatchStack, changed_patches
from reward_model.settings import RewardModelSettings


class NetworkEnsemble(RewardEnsemble):
    def __init__(self, spec: TaskSpec, settings: RewardModelSettings, dtype: torch.dtype) -> None:
        super().__init__(spec, settings, dtype)
        # An encoder with nothing to learn serves all members at once.
        count = settings.members if spec.has_pictures or settings.encoder else 1
        encoders = [
            encoder_for(self.inputs.shapes, settings.encoder, settings.convolutions, self._stack) for _ in range(count)
        ]
        self.encoders, width = nn.ModuleList(encoders), encoders[0].features
        pictures = {name: shape for name, shape in self.inputs.shapes.items() if len(shape) > 1}
        self._patched = pictures if settings.has_patches else {}
        has_overview = self._patched and settings.overview
        self.overview = Overview(self._patched, spec.stack, settings.members, width) if has_overview else None
        self._outputs = spec.choices * settings.sees_actions * settings.action_outputs
        self._action_width = spec.actions * settings.sees_actions - self._outputs
        widths = [width + self._action_width, *settings.hidden, 1 + self._outputs]
        self.layers = nn.ModuleList(MemberDense(settings.members, *sizes) for sizes in itertools.pairwise(widths))

    def _stack(self, shape: tuple[int, ...], convolutions: Convolutions) -> PictureStack:
        if self._settings.has_patches:
            return PatchStack(shape, self._spec.stack)
        if self._settings.spots_events:
            return EventStack(shape, convolutions, self._after, self._spec.stack)
        return ConvStack(shape, convolutions, self._after)

    def _after(self, filters: int) -> nn.Module:
        layers = nn.Sequential()
        if self._settings.batch_norm:
            layers.append(nn.BatchNorm2d(filters))
        layers.append(nn.LeakyReLU(inplace=True))
        if self._settings.dropout:
            layers.append(nn.Dropout(self._settings.dropout))
        return layers

    def _features(self, observations: Tensors, sets: int, steps: int) -> Tensor:
        """Gives [members, steps, features]. There is a set of steps for each member, or one for all."""
        members, count = self._settings.members, self._settings.patches
        inputs = self.inputs({name: tensor.flatten(0, 1) for name, tensor in observations.items()})
        seen = inputs | {name: changed_patches(inputs[name], self._spec.stack, count) for name in self._patched}
        if len(self.encoders) == 1:
            features = self.encoders[0](seen).unflatten(0, (sets, steps)).expand(members, -1, -1)
        else:
            shares = split(seen, steps) if sets > 1 else [seen] * members
            features = torch.stack([encoder(share) for encoder, share in zip(self.encoders, shares, strict=True)])
        return features + self.overview(inputs, sets) if self.overview else features

    def forward(self, observations: Tensors, actions: Tensor) -> Tensor:
        members, features = self._settings.members, self._features(observations, *actions.shape[:2])
        chosen = self._action_inputs(actions)
        if self._action_width:
            seen = chosen[..., : self._action_width].to(features.dtype)
            features = torch.cat([features, seen.expand(members, -1, -1)], dim=2)
        outputs = self.dense(features)
        if not self._outputs:
            return outputs.squeeze(2)
        # The first output is shared, so what doesn't depend on the action is learned once.
        return outputs[..., 0] + (outputs[..., 1:] * chosen[..., -self._outputs :]).sum(2)

    def dense(self, features: Tensor) -> Tensor:
        """The dense layers' outputs [members, steps, outputs], for each member's own features or shared ones."""
        *hidden, last = self.layers
        features = features.expand(self._settings.members, -1, -1)
        for layer in hidden:
            features = functional.leaky_relu_(layer(features))
        return last(features.float())

    def squared_weights(self) -> Tensor:
        """Returns each member's sum of squared weights, biases aside."""
        layers = [*self.layers, *filter(None, [self.overview])]
        total = torch.stack([layer.get_parameter("weight").square().sum((1, 2)) for layer in layers]).sum(0)
        if all(kernels := [[weight for weight in own.parameters() if weight.dim() > 1] for own in self.encoders]):
            total = total + torch.stack([torch.stack([k.square().sum() for k in member]).sum() for member in kernels])
        return total
