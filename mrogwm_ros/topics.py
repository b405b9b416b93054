"""Names of topics, relative to the namespace."""

ARM_POSE, JOINT_STATES, TARGET_POSE = "arm/pose", "arm/joint_states", "arm/target_pose"
KEYPOINTS, PATH = "plan/keypoints", "plan/path"
SCENE_MODEL, GAUSSIANS = "scene/model", "scene/gaussians"
STATUS = "status"
# These take a name.
OBJECT_POSE, OBJECT_GOAL, OBJECT_PLAN = "objects/{}/pose", "objects/{}/goal", "plan/objects/{}"
COLOUR, DEPTH, MASK = "{}/color/image_raw", "{}/depth/image_raw", "{}/segmentation"
CAMERA_INFO, CAMERA_POSE = "{}/camera_info", "{}/pose"
REPORT = "{}/report"
