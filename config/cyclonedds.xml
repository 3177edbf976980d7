<?xml version="1.0" encoding="UTF-8"?>
<!-- Cyclone DDS for sweeps and images of several megabytes. The node loads this unless given
     another. Give it to the driver and the consumers too, through CYCLONEDDS_URI. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <MaxMessageSize>65500B</MaxMessageSize>
    </General>
    <Internal>
      <!-- Linux caps this at net.core.rmem_max. With `min`, a low cap would stop the node. -->
      <SocketReceiveBufferSize max="16MiB"/>
      <Watermarks>
        <WhcHigh>8MiB</WhcHigh>
      </Watermarks>
    </Internal>
  </Domain>
</CycloneDDS>
