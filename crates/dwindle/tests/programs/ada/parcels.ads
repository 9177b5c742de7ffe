package Parcels is
   type Weight is delta 0.25 range 0.0 .. 500.0;
   type Service is (Surface, Air);
   type Parcel (Kind : Service; Length : Natural) is record
      Address : String (1 .. Length);
      case Kind is
         when Surface => Mass : Weight;
         when Air => Flight : Positive;
      end case;
   end record;
   function Postage (Item : Parcel) return Natural;
end Parcels;
