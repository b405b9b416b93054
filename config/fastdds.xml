<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's default of 512 kB of shared memory drops most 640 x 480 images. It is the sender's
     that counts, so give this file to camera drivers too, in FASTRTPS_DEFAULT_PROFILES_FILE. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>room_for_images</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="mrogwm" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>room_for_images</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
