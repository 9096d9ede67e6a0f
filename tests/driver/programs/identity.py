"""Says which GPU xesim's own device layer takes the simulated one for."""

from xesim.device.sycl import discovery
from xesim.device.sycl.ip_version import ip_version_of

device = discovery.import_dpctl().SyclDevice("opencl:gpu")
print(discovery.modelled_gpu(device), ".".join(map(str, ip_version_of(device))))
