<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for sweeps and images of several megabytes. The node loads this unless given another.
     Give it to the driver and the consumers too, through FASTRTPS_DEFAULT_PROFILES_FILE. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <!-- It must hold all that one sweep puts out, and it counts towards the node's memory. -->
      <segment_size>25165824</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
      <!-- When any process starts, publishers block for a third of this. The default is 1000. -->
      <healthy_check_timeout_ms>90</healthy_check_timeout_ms>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>large_udp</transport_id>
      <type>UDPv4</type>
      <!-- Linux caps these at net.core.wmem_max and net.core.rmem_max. -->
      <sendBufferSize>8388608</sendBufferSize>
      <receiveBufferSize>16777216</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_messages" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
        <transport_id>large_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
