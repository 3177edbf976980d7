# The public interface of release cde6b0a. Nothing may leave it.
python:
  Camera: width height k d distortion_model r p frame_id
  Camera.pinhole: width height fx fy cx cy
  Camera.cropped: self x y width height
  Camera.resized: self width height
  Camera.rectified: self
  DepthCompleter: config
  DepthCompleter.backend: ''
  DepthCompleter.backend_note: ''
  DepthCompleter.has_fallen_back: ''
  DepthCompleter.complete: self points camera lidar_to_camera image
  DepthCompleter.complete_sparse: self sparse_depth camera image
  DepthConfig: model backend threads image crop scale min_depth max_depth max_gap_deg remove_hidden guided
    cloud_min_confidence cloud_step
  DepthImage: ''
  DepthImage.cloud: self
  DepthImage.colours: self
  InputError: ''
  __version__: ''
flags:
  doctor: --out --config --seconds
  replay: --out --config --again --jobs --scheduler --samples --record --senses --truth --labels --compare
    --max --min --model --backend --threads --crop --scale --guided --no-guided --correct-alignment --no-correct-alignment
    --board --secret-file --tls-folder --gesture-model --camera --lidar-to-camera --points-topic --camera-info-topic
    --image-topic --odom-topic --camera-frame --kitti-camera --deskew --no-deskew --livox-sweeps --events-topic
    --sensor-size
  run: ''
  info: --json --sensor-size
  depth: --out --overwrite --quiet --camera --lidar-to-camera --points-topic --camera-info-topic --image-topic
    --odom-topic --camera-frame --kitti-camera --deskew --no-deskew --livox-sweeps --model --backend --threads
    --image --crop --scale --min-depth --max-depth --max-gap-deg --remove-hidden --no-remove-hidden --guided
    --no-guided --correct-alignment --no-correct-alignment --board --secret-file --tls-folder --deadline-s
    --check-every
  calibration: --camera --lidar-to-camera --points-topic --camera-info-topic --image-topic --odom-topic
    --camera-frame --kitti-camera --deskew --no-deskew --livox-sweeps --json --overlay --image
  gestures: --out --stream --sensor-size --roi --flip-x --no-flip-x --flip-y --no-flip-y --rotation-deg
    --max-rate --min-support --max-half-life-s --refractory-s --hot-pixel-hz --model --backend --min-confidence
  motion: --out --stream --sensor-size --roi --flip-x --no-flip-x --flip-y --no-flip-y --rotation-deg
    --max-rate --min-support --max-half-life-s --refractory-s --hot-pixel-hz --field-of-view-deg --camera-frame
    --max-side --threshold --nearest-m --warning-s --imu-topic --odom-topic --camera-info-topic
  train depth: --out --points-topic --start-from --resume --config --seed --threads --device --precision
    --steps --quantised-steps --batch --learning-rate --rmse-weight --simulated --jitter-share --jitter-deg
    --jitter-px --jitter-ms --validation-sweeps --max-sweeps
  train depthnet: --out --points-topic --start-from --resume --config --seed --threads --device --precision
    --network --recipe --epochs --steps --batch --learning-rate --crop --int8-cost --quantiser-images
    --validation-sweeps --max-sweeps
  train gesture: --out --start-from --clips --cache --folds --score-test --seed --threads --device --steps
    --quantised-steps --weight-bits --batch --learning-rate --surrogate --reset --separable --no-separable
    --early-loss --no-early-loss --rate-penalty --stream --sensor-size --roi --flip-x --no-flip-x --flip-y
    --no-flip-y --rotation-deg --max-rate --min-support --max-half-life-s --refractory-s --hot-pixel-hz
  train: ''
  adapt: --out --points-topic --config --seed --threads --device --precision --model --minutes
  teach: --out --also --model --stream --sensor-size --roi --flip-x --no-flip-x --flip-y --no-flip-y --rotation-deg
    --max-rate --min-support --max-half-life-s --refractory-s --hot-pixel-hz
  prune: --out --ratio --points-topic --clips --cache --config --seed --threads --device --precision --method
    --sparsity --budget-ms --max-loss --multiple --backend --generations --population --stage-steps --steps
    --learning-rate --stream --sensor-size --roi --flip-x --no-flip-x --flip-y --no-flip-y --rotation-deg
    --max-rate --min-support --max-half-life-s --refractory-s --hot-pixel-hz
  export: --out --float --size
  gateware: --out --build --lanes --bits --mhz --estimate
  board: --self-test --print-unit --bus --bitstream --build --secret-file --tls-folder --listen --port
    --velodyne --out --camera --lidar-to-camera --lasers --udp-port --keep --in-flight --check-every --model
    --threads --image --crop --scale --min-depth --max-depth --max-gap-deg --remove-hidden --no-remove-hidden
  bench: --json --runs --recording --model --backend --threads --scale
  demo: --out
  ? ''
  : --version
parameters:
  vehicle: config_version platform lidar event_camera namespace points camera_info image odom events event_camera_info
    imu tf use_sim_time bag respawn rviz fixed_frame
  depth_completion: config_version encoding camera_file camera_frame lidar_to_camera max_wait_s alignment_period_s
    model backend threads image crop scale min_depth max_depth max_gap_deg remove_hidden guided cloud_min_confidence
    cloud_step deskew livox_sweeps correct_alignment obstacle_frame obstacle_range obstacle_band obstacle_min_height
    obstacle_voxel
  cpu_kernel: config_version encoding camera_file camera_frame lidar_to_camera max_wait_s alignment_period_s
    deadline_s check_every steady_s board_model in_flight model backend threads image crop scale min_depth
    max_depth max_gap_deg remove_hidden guided cloud_min_confidence cloud_step deskew livox_sweeps correct_alignment
    obstacle_frame obstacle_range obstacle_band obstacle_min_height obstacle_voxel
  fpga_offload: config_version secret_file tls_folder board
  event_ingest: config_version batch_period_s cores priority file file_stream file_speed file_loop file_sensor_size
    frame_id preview_hz roi flip_x flip_y rotation_deg max_rate min_support max_half_life_s refractory_s
    hot_pixel_hz
  gesture: config_version batch_period_s cores priority model backend min_confidence
  motion: config_version batch_period_s cores priority field_of_view_deg camera_frame max_side threshold
    nearest_m warning_s
  bag_player: config_version file loop rate delay_s
arguments: platform lidar event_camera namespace points camera_info image odom events event_camera_info
  imu tf use_sim_time bag respawn rviz fixed_frame backend model board secret_file loop rate
outputs:
  depth/image: sensor_msgs/Image
  depth/camera_info: sensor_msgs/CameraInfo
  depth/confidence: sensor_msgs/Image
  depth/points: sensor_msgs/PointCloud2
  depth/obstacles: sensor_msgs/PointCloud2
  depth/scan: sensor_msgs/LaserScan
  depth/overlay: sensor_msgs/Image
  depth/status: neuro_perception/DepthStatus
  events/filtered: event_camera_msgs/EventPacket
  events/preview: sensor_msgs/Image
  gesture: neuro_perception/Gesture
  gesture/marker: visualization_msgs/Marker
  gesture/saliency: sensor_msgs/Image
  gesture/layers: diagnostic_msgs/DiagnosticArray
  motion/objects: neuro_perception/MovingObjects
  motion/markers: visualization_msgs/MarkerArray
  motion/wake: std_msgs/Bool
messages:
  DepthStatus: std_msgs/Header header, string backend, uint32 returns, uint32 hidden, float32 pipeline_ms,
    uint64 skipped
  Gesture: std_msgs/Header header, string label, float32 confidence, builtin_interfaces/Time start, builtin_interfaces/Time
    end
  MovingObject: uint32 id, float32 x, float32 y, float32 width, float32 height, float32 vx, float32 vy,
    float32 confidence, geometry_msgs/Vector3 bearing, float32 time_to_contact, float32 distance
  MovingObjects: std_msgs/Header header, MovingObject[] objects
executables: bag_player cpu_kernel depth_completion event_ingest event_pipeline fpga_offload gesture motion
files: config/cyclonedds.xml config/depth_completion.yaml config/events.yaml config/fastdds.xml config/fastdds_localhost.xml
  config/nav2_costmap.yaml config/offload.yaml config/presets/car.yaml config/presets/drone.yaml config/presets/dvs.yaml
  config/presets/hesai.yaml config/presets/inivation.yaml config/presets/livox.yaml config/presets/ouster.yaml
  config/presets/prophesee.yaml config/presets/robosense.yaml config/presets/velodyne-vlp32c.yaml config/presets/velodyne.yaml
  config/rviz/all.rviz config/rviz/cloud.rviz config/rviz/depth.rviz config/rviz/events.rviz config/rviz/gestures.rviz
  config/rviz/motion.rviz launch/car.launch.py launch/depth_completion.launch.py launch/drone.launch.py
  launch/events.launch.py launch/offload.launch.py launch/replay.launch.py launch/vehicle.launch.py neuro_perception/models/depth-pruned.float.safetensors
  neuro_perception/models/depth-pruned.safetensors neuro_perception/models/depth-simulation.float.safetensors
  neuro_perception/models/depth-simulation.safetensors neuro_perception/models/depth.float.safetensors
  neuro_perception/models/depth.safetensors neuro_perception/models/depthnet-ds.float.safetensors neuro_perception/models/depthnet-ds.safetensors
  neuro_perception/models/depthnet-pruned.float.safetensors neuro_perception/models/depthnet-pruned.safetensors
  neuro_perception/models/depthnet.float.safetensors neuro_perception/models/depthnet.safetensors neuro_perception/models/gesture-pruned.safetensors
  neuro_perception/models/gesture.safetensors neuro_perception/models/guidance.safetensors
