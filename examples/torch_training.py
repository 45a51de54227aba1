"""Train a small network with Mixup, and measure how far its boundary is from the test images.

It needs the torch extra. The images are the 8 × 8 digits that come with scikit-learn.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from firmline.torch import Mixup, boundary_distance

torch.manual_seed(0)
digits = load_digits()
images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
labels = torch.tensor(digits.target)

# CutMix and MaskMixup take the same arguments. On a GPU, call mixup(x, y) in the loop instead.
mixup = Mixup(alpha=1.0, num_classes=10, per_sample=True)
training = TensorDataset(images[:1500], labels[:1500])
loader = DataLoader(training, batch_size=64, shuffle=True, collate_fn=mixup.collate)

network = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 6 * 6, 10))
optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
for _ in range(10):
    for batch, soft_targets in loader:
        loss = nn.functional.cross_entropy(network(batch), soft_targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

accuracy = (network(images[1500:]).argmax(dim=1) == labels[1500:]).float().mean().item()
distances = boundary_distance(network, images[1500:])
print(f"Test accuracy: {accuracy:.0%}")
print(f"Median distance to the boundary: {distances.median():.2f}")
