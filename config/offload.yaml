# Every parameter of fpga_offload and cpu_kernel, at its default. Copy this file and edit the copy.
# ROS takes a list only if its numbers are all whole, or all have a decimal point.
/**/fpga_offload:
  ros__parameters:
    # Format of the parameter file.
    config_version: 1
    # A file with the secret that the board and its clients share.
    secret_file: ""
    # For mutual TLS: a folder with ca.pem, cert.pem and key.pem.
    tls_folder: ""
    # HOST:PORT of the board's server.
    board: ""
/**/cpu_kernel:
  ros__parameters:
    # Format of the parameter file.
    config_version: 1
    # Depth in metres (32FC1) or millimetres (16UC1).
    encoding: "32FC1"
    # Camera YAML; empty to use CameraInfo.
    camera_file: ""
    # The camera's optical frame; empty for its calibration's own.
    camera_frame: ""
    # x, y, z (m), qx, qy, qz, qw of the LiDAR in the optical frame; all 0 to use TF.
    lidar_to_camera: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    # Longest wait for the board's answer to a sweep.
    deadline_s: 0.05
    # Every n-th answer is computed on the CPU too, and compared.
    check_every: 50
    # How long the board must pass probes before it serves.
    steady_s: 2.0
    # The board's model, named as for model; empty for the default.
    board_model: ""
    # Sweeps that may be under way at one time.
    in_flight: 2
    # The model to fall back on: a file, or a shipped one's name.
    model: "pruned"
    # Back end: auto picks the fastest that works, and cpu the fastest CPU kernels.
    backend: "auto"
    # Threads for one sweep.
    threads: 1
    # The camera image that depth lines up with.
    image: "rectified"
    # x, y, width and height in camera pixels, before scaling; a size of 0 runs to the edge.
    crop: [0, 0, 0, 0]
    # Output size over the cropped size.
    scale: 1.0
    # Nearer returns are ignored (m).
    min_depth: 0.1
    # Farther returns are ignored (m).
    max_depth: 250.0
    # No wider gap between rings is filled (degrees). 0 is no cap, or 5 with an older model.
    max_gap_deg: 0.0
    # Drop returns that the camera cannot see.
    remove_hidden: true
    # With an image, depth edges follow its edges.
    guided: false
    # Extrapolate the ground and upright surfaces beyond the rings, in the image only.
    extend: false
    # The cloud leaves out pixels of lower confidence.
    cloud_min_confidence: 0.95
    # The cloud takes every n-th row and column.
    cloud_step: 1
    # Longest that a sweep waits for its image and odometry.
    max_wait_s: 0.05
    # Undo the motion within a sweep, given odometry and point times.
    deskew: true
    # Livox sweeps to accumulate; needs odometry or a standing vehicle.
    livox_sweeps: 5
    # Added to the images' stamps, to bring them to the LiDAR's clock.
    image_offset_s: 0.0
    # The LiDAR's own frame, if the cloud is in another; empty to look for it in TF.
    lidar_frame: ""
    # Without TF: the LiDAR's x, y and z in the cloud's frame (m).
    lidar_position: [0.0, 0.0, 0.0]
    # Drop the lone returns of dust, rain and spray.
    drop_lone_returns: true
    # Masks the vehicle's own returns: the lowest x, y, z, then the highest, in the cloud (m).
    body_box: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    # Time between calibration checks; 0 turns them off.
    alignment_period_s: 10.0
    # Turn the projection by the calibration check's estimate when it is misaligned.
    correct_alignment: false
    # A frame on the vehicle with z up, for the obstacles; empty for the LiDAR's.
    obstacle_frame: ""
    # Farther obstacles are left out (m).
    obstacle_range: 20.0
    # The lowest and highest z of obstacles (m).
    obstacle_band: [-3.0, 1.0]
    # Points closer to the ground count as ground (m); 0 keeps them all.
    obstacle_min_height: 0.2
    # The obstacles have one point in each cube of this side (m).
    obstacle_voxel: 0.1
    # Also give the obstacles and the scan outside the camera's view, from the LiDAR.
    obstacles_all_round: false
