# Every parameter of the event nodes, at its default. Copy this file and edit the copy.
/**/event_ingest:
  ros__parameters:
    # Format of the parameter file.
    config_version: 1
    # Packets are taken this often; more often costs more CPU.
    batch_period_s: 0.01
    # A flood is shed so that it waits no longer than this; 0 for never.
    max_delay_s: 0.05
    # Cores to work on: big, little or a list like 0,4-7; empty for any.
    cores: ""
    # 1 to 99 for real-time scheduling; under 0 to give way to others.
    priority: 0
    # A file or bag to replay; empty to listen to the events topic.
    file: ""
    # Which of its event streams, if it has several.
    file_stream: ""
    # Playback speed factor; 0 for no waiting.
    file_speed: 1.0
    # Start again at its end.
    file_loop: false
    # Width and height, for a file that gives none.
    file_sensor_size: [0, 0]
    # For a file whose header names none.
    file_encoding: "auto"
    # Of a text, NumPy or HDF5 file.
    file_time_unit: "auto"
    # Such a file's columns in their order, as in x,y,t,p.
    file_columns: ""
    # Frame of the outputs; empty for the driver's, or event_camera.
    frame_id: ""
    # Rate of the preview image.
    preview_hz: 15.0
    # x, y, width and height in sensor pixels; a size of 0 runs to the edge.
    roi: [0, 0, 0, 0]
    # Mirror left and right, after the roi.
    flip_x: false
    # Mirror top and bottom, after the roi.
    flip_y: false
    # Clockwise, after the flips: 0, 90, 180 or 270.
    rotation_deg: 0
    # Events a second; beyond it they are shed evenly.
    max_rate: 10000000.0
    # Recent neighbouring events that an event needs; 0 turns this off.
    min_support: 2.0
    # An event's support halves in this time, or sooner in noise.
    max_half_life_s: 0.015
    # A pixel's repeats within this are dropped; 0 for none.
    refractory_s: 0.0
    # A pixel that fires alone at this rate is muted; 0 for never.
    hot_pixel_hz: 100.0
/**/gesture:
  ros__parameters:
    # Gesture model file, or pruned; empty for the default.
    model: ""
    # Kernels to run; auto is the CPU's fastest.
    backend: "auto"
    # A gesture is reported once its vote reaches this.
    min_confidence: 0.8
    # In place of min_confidence for some labels, as in wave=0.95, grab=off.
    thresholds: ""
    # If set, other gestures count only for a while after this one, and only near it.
    arming_gesture: ""
    # How long the node stays armed after the last gesture.
    armed_s: 5.0
/**/motion:
  ros__parameters:
    # Across the image; used where there is no CameraInfo.
    field_of_view_deg: 60.0
    # The image's optical frame; empty for that of the events.
    camera_frame: ""
    # Name the camera's driver to use the camera's own IMU without TF.
    builtin_imu: "none"
    # A larger image is shrunk by a whole factor to fit this.
    max_side: 400
    # How strongly a thing must stand out; lower finds more.
    threshold: 22.0
    # Still things are taken to be at least this far, given odometry.
    nearest_m: 2.5
    # Something looms once contact is this close; 0 for never.
    warning_s: 0.45
